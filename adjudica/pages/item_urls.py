"""The routes of the Items tab."""

from django.urls import path

from adjudica.pages import item, items

urlpatterns = [
    path("", items.items, name="items"),
    path("reveal/", items.reveal, name="reveal-items"),
    path("relabel/", items.relabel, name="relabel-items"),
    path("<int:pk>/", item.item, name="item"),
    path("<int:pk>/reveal/", item.reveal, name="reveal-item"),
]
