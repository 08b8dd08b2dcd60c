"""How a notebook shows a report."""

import html


def framed(page: str) -> str:
    """A frame keeps the page's names, styles and script apart from the notebook's."""
    style = "width: 100%; height: 760px; border: 0; resize: vertical"
    return f'<iframe title="conform" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
