"""Filling the templates of pages, which all extend one layout."""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vmaf_host import Image
from vmaf_host_media import moment

if TYPE_CHECKING:
    from jinja2.environment import TemplateStream

TEMPLATES = Path(__file__).with_name("templates")


def filled_page(
    template: Path, filters: Mapping[str, Callable[..., Any]] = {}, **values: Any
) -> "TemplateStream":
    """Return a page's text in pieces, with every value escaped.

    The template may extend `layout.html`, import `parts.html`, and include the files beside it.
    """
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_url": _data_url, "moment": moment, **filters}
    return environment.get_template(template.name).stream(**values)


def _data_url(image: Image) -> str:
    return f"data:{image.mime_type};base64,{base64.b64encode(image.data).decode()}"
