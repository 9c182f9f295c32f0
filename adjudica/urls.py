from django.urls import include, path

from adjudica.pages.health import health

urlpatterns = [
    path("api/v1/", include("adjudica.api.urls")),
    path("health/", health),
    path("p/<slug:slug>/", include("labeller.views.label_urls")),
    path("p/<slug:slug>/", include("adjudica.pages.review_urls")),
    path("p/<slug:slug>/items/", include("adjudica.pages.item_urls")),
    path("p/<slug:slug>/agreement/", include("labeller.views.agreement_urls")),
    path("p/<slug:slug>/", include("adjudica.pages.gold_urls")),
    path("", include("labeller.views.account_urls")),
    path("", include("adjudica.pages.erasure")),
    path("", include("labeller.views.import_urls")),
    path("", include("judging.views.run_urls")),
    path("", include("judging.views.schedule_urls")),
    path("p/<slug:slug>/judges/", include("judging.views.report_urls")),
    path("p/<slug:slug>/judges/", include("judging.views.workbench_urls")),
]
