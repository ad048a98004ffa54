"""A small site behind the real sign-in, so that these tests need none of the product's pages."""

from django.contrib import admin
from django.http import HttpResponse
from django.urls import include, path
from ninja import NinjaAPI

from sessions_app.web.api.auth import API_AUTH

api = NinjaAPI(auth=API_AUTH, urls_namespace="access-test")


@api.api_operation(["GET", "POST", "PATCH", "DELETE"], "/me")
def me(request):
    return {"user": request.user.username}


@api.get("/async-me")
async def async_me(request):
    return {"user": (await request.auser()).username}


def page(request):
    return HttpResponse(request.user.username)


urlpatterns = [
    path("", include("orca_web.access.urls")),
    path("admin/", admin.site.urls),
    path("api/v1/", api.urls),
    path("healthz", page),
    path("page", page),
]
