from django.urls import include, path

urlpatterns = [
    path("", include("labeller.urls")),
    path("", include("labeller.views.account_urls")),
    path("", include("adjudica.views.erasure")),
    path("", include("labeller.views.import_urls")),
    path("", include("judging.views.run_urls")),
]
