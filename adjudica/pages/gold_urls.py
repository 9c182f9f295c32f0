from django.urls import path

from adjudica.pages import copies, exports, gold

urlpatterns = [
    path("gold/", gold.gold, name="gold"),
    path("gold/name/", gold.name, name="name-gold"),
    path("gold/difference/", gold.difference, name="gold-difference"),
    path("gold/export/", exports.export_page, name="export"),
    path("gold/export/download/", exports.download, name="download"),
    path("settings/copy/", copies.copy, name="copy-project"),
]
