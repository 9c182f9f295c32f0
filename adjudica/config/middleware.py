from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin

from labeller.db.together import together
from labeller.errors import InvalidInput


def read_together(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """The parts of a page or of a reply ask for the same labels and verdicts, which are then read once."""

    def respond_together(request: HttpRequest) -> HttpResponse:
        if request.method != "GET":
            return respond(request)
        with together():
            return respond(request)

    return respond_together


class FragmentCacheMiddleware(MiddlewareMixin):
    """htmx gets a fragment at its page's own address. Unless caches keep the two apart, Back shows the fragment."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        patch_vary_headers(response, ["HX-Request"])
        return response


class InvalidInputMiddleware(MiddlewareMixin):
    """A refusal that no form caught is shown as a page, with its message."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, InvalidInput):
            return render(request, "400.html", {"refusal": str(exception)}, status=400)
        return None
