from django.urls import path

from labeller.views import imports

urlpatterns = [
    path("import/", imports.upload_new, name="import-new"),
    path("import/<int:pk>/", imports.detail_new, name="import-new-detail"),
    path("p/<slug:slug>/items/import/", imports.upload, name="import"),
    path("p/<slug:slug>/items/import/<int:pk>/", imports.detail, name="import-detail"),
]
