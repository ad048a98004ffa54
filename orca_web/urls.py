from django.contrib import admin
from django.urls import include, path

from orca_web.health import health

urlpatterns = [
    path("", include("orca_web.access.urls")),  # first, since it replaces the admin's sign-in
    path("healthz", health),
    path("api/v1/healthz", health),
    path("admin/", admin.site.urls),
    path("", include("review_app.web.urls")),  # first, since it adds to the API
    path("", include("sessions_app.web.urls")),
]
