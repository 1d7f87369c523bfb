"""Forms that pass their values to one of the product's functions, and show its refusal."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict

from boards.confirmation import Outdated
from leaderboard_site.http.problems import Problem


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


class ActionForm(forms.Form):
    # The API's names for fields, where they are not this form's in camelCase.
    api_names: dict[str, str] = {}

    def __init__(self, data: QueryDict | None, **options: Any) -> None:
        super().__init__(data, label_suffix="", **options)

    @contextmanager
    def showing_problems(self) -> Iterator[None]:
        """A `Problem` ends the block, and becomes an error on the field that it names.

        `Outdated` is not caught: it gives a fresh page, in place of this form.
        """
        try:
            yield
        except Outdated:
            raise
        except Problem as problem:
            self.show(problem)

    def show(self, problem: Problem) -> None:
        name = self.field_for(problem.field) if problem.field else None
        detail = problem.detail
        if name and detail.startswith(f"{problem.field} "):
            detail = f"{self[name].label}{detail.removeprefix(problem.field or '')}"
        self.add_error(name, detail)

    def field_for(self, api_path: str) -> str | None:
        api_name = re.split(r"[.\[]", api_path)[0]
        name = self.api_names.get(api_name) or re.sub("([A-Z])", r"_\1", api_name).lower()
        return name if name in self.fields else None
