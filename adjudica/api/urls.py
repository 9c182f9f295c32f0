from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from adjudica.api import labelling, reviews, schema


@csrf_exempt
@login_not_required
def unknown(request: HttpRequest) -> HttpResponse:
    """Django would add a missing slash by a redirect, which turns a POST into a GET."""
    hint = "The API's paths end in a slash, and /api/v1/docs/ lists them."
    return JsonResponse({"detail": f"There is nothing at this path. {hint}"}, status=404)


in_project = [
    path("next/", labelling.Next.as_view()),
    path("reviews/", reviews.Reviews.as_view()),
]

urlpatterns = [
    path("assignments/<slug:assignment>/label/", labelling.GiveLabel.as_view()),
    path("assignments/<slug:assignment>/skip/", labelling.Skip.as_view()),
    path("assignments/<slug:assignment>/flag/", labelling.Flag.as_view()),
    path("projects/<slug:slug>/", include(in_project)),
    path("schema/", schema.Schema.as_view(), name="api-schema"),
    re_path("", unknown),
]
