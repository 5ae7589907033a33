"""The templates of a bug report's files."""

import jinja2

from conformance.report.page.markdown import code_block, code_span, markdown_text

# Whatever a user or a framework wrote enters Python through `py`, C through `comment`, and Markdown
# through the others.
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("conformance.triage"),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {"py": repr, "text": markdown_text, "code": code_span, "block": code_block}
TEMPLATES.filters["comment"] = lambda text: " ".join(text.replace("*/", "* /").splitlines())
