"""Describes msgspec shapes to drf-spectacular, so that the schema comes from what is parsed."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.plumbing import ComponentIdentity, ResolvedComponent
from drf_spectacular.renderers import OpenApiJsonRenderer
from drf_spectacular.settings import spectacular_settings
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema

from foundation.http import examples
from foundation.http.problems import ProblemBody
from foundation.http.shapes import Query

Method = TypeVar("Method", bound=Callable[..., Any])


def describe(
    operation_id: str, summary: str, responses: Mapping[Any, object], *, body: type | None = None
) -> Callable[[Method], Method]:
    """Adds a view's method to the schema, with the query and body that its annotations name.

    Pass `body` if the method reads the body itself. Undeclared query parameters are refused.
    """
    problem = OpenApiResponse(ProblemBody, "A problem, with a stable `code`.")
    answers: dict[Any, Any] = {("default", "application/problem+json"): problem, **responses}

    def decorate(method: Any) -> Any:
        method.query_shape = method.__annotations__.get("query", Query)
        add_to_schema = extend_schema(
            operation_id=operation_id,
            summary=summary,
            request=body or method.__annotations__.get("body"),
            parameters=_parameters(method.query_shape),
            responses=answers,
        )
        return add_to_schema(method)

    return decorate


@require_safe
def schema_file(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_rendered_schema(), content_type=OpenApiJsonRenderer.media_type)


@functools.cache
def _rendered_schema() -> bytes:
    """The schema is cached, since anyone may ask for it and it costs thousands of board reads."""
    schema = SchemaGenerator(urlconf=spectacular_settings.SERVE_URLCONF).get_schema(public=True)
    examples.add_to(schema)
    rendered: bytes = OpenApiJsonRenderer().render(schema, renderer_context={})
    return rendered


def _parameters(query: type[Query]) -> list[OpenApiParameter]:
    _, components = msgspec.json.schema_components([query])
    schema = components[query.__name__]
    parameters = []
    for name, field in schema["properties"].items():
        # An optional parameter can be omitted but never null, so the null alternative is dropped.
        kind = field["anyOf"][0] if "anyOf" in field else field
        required = name in schema["required"]
        description = kind.pop("description", "")
        parameters.append(OpenApiParameter(name, kind, required=required, description=description))
    return parameters


class StructExtension(OpenApiSerializerExtension):
    target_class = "msgspec.Struct"
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return str(self.target.__name__)

    def get_identity(self, auto_schema: Any, direction: Any) -> ComponentIdentity:
        """Shapes with the same name are compared by schema, as a nested one has no class here."""
        return ComponentIdentity(self._components()[self.target.__name__])

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        components = self._components()
        own: dict[str, Any] = components.pop(self.target.__name__)
        for name, schema in components.items():
            identity = ComponentIdentity(schema)
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, identity)
            auto_schema.registry.register_on_missing(component)
        return own

    def _components(self) -> dict[str, Any]:
        template = "#/components/schemas/{name}"
        return msgspec.json.schema_components([self.target], ref_template=template)[1]
