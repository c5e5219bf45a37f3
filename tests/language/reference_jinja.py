"""Python's Jinja, set up as transformers documents it for chat templates."""

import datetime
import json

import jinja2.ext
import jinja2.sandbox


def raise_exception(message):
    raise jinja2.TemplateError(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols]
)
JINJA.filters["tojson"] = tojson
JINJA.globals |= {"raise_exception": raise_exception, "strftime_now": lambda form: datetime.date.today().strftime(form)}


def render(template, **variables):
    return JINJA.from_string(template).render(**variables)
