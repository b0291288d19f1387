"""The HTML templates. Everything that is put into one is escaped."""

import functools
from typing import TYPE_CHECKING, Any

from mdcp.display import wording

if TYPE_CHECKING:
    from jinja2 import Environment


@functools.cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mdcp.display", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        change=wording.change,
        count="{:,}".format,
        counted=wording.counted,
        decimals=wording.decimals,
        number=wording.number,
        percent=wording.percent,
        share=wording.share,
    )
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
