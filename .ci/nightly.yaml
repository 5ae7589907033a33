# The releases of the nightly matrix besides the pinned ones. Each is built with uv when its turn
# comes, so one that does not install is a line in the report and stops nothing else.
backends:
  torch-oldest: {extends: torch, requires: [torch==1.10.0], python: "3.9"}
  torch-newest: {extends: torch, requires: [torch], not_older_than: torch}
  tensorflow-oldest: {extends: tensorflow, requires: [tensorflow-cpu==2.4.0], python: "3.8"}
  tensorflow-newest:
    {extends: tensorflow-onednn, requires: [tensorflow-cpu], not_older_than: tensorflow-cpu}
  tensorflow-prerelease:
    extends: tensorflow-onednn
    requires: [tf-nightly]
    prerelease: true
    not_older_than: tensorflow-cpu
  jax-oldest: {extends: jax, requires: [jax==0.4.30, jaxlib==0.4.30]}
  jax-newest: {extends: jax, requires: [jax], python: "3.13", not_older_than: jax}
  keras-oldest: {extends: keras-tensorflow, requires: [keras==3.1.1, tensorflow-cpu==2.16.1]}
  keras-newest:
    {extends: keras-tensorflow, requires: [keras, tensorflow-cpu], not_older_than: keras}
  # These need QEMU.
  torch-arm-neon: {extends: torch, processor: arm-neon}
  torch-arm-sve128: {extends: torch, processor: arm-sve128}
  torch-arm-sve256: {extends: torch, processor: arm-sve256}
  torch-arm-sve512: {extends: torch, processor: arm-sve512}
