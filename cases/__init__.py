"""The bundled case files."""
