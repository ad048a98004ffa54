from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("orca_web.access.urls")),  # first, since it replaces the admin's sign-in
    path("admin/", admin.site.urls),
]
