from django.urls import include, path

from adjudica.pages.health import health

urlpatterns = [
    path("api/v1/", include("adjudica.api.urls")),
    path("health/", health),
    path("", include("labeller.views.urls")),
    path("", include("judging.views.urls")),
    path("", include("adjudica.pages.urls")),
]
