from django.contrib import admin
from django.urls import include, path, re_path

from orca_web.access.account import router as account
from orca_web.health import health
from orca_web.metrics import metrics
from review_app.web.api import router as tasks
from review_app.web.board.api import router as board
from review_app.web.landing_api import router as landing
from review_app.web.pulls_api import router as pull_requests
from review_app.web.races_api import router as races
from sessions_app.web.api import api, refusals

api.add_routes(tasks)
api.add_routes(board)
api.add_routes(landing)
api.add_routes(pull_requests)
api.add_routes(races)
api.add_routes(account)

urlpatterns = [
    path("", include("orca_web.access.urls")),  # first, since it replaces the admin's sign-in
    path("healthz", health),
    path("api/v1/healthz", health),
    path("metrics", metrics),
    path("admin/", admin.site.urls),
    path("", include("review_app.web.urls")),
    path("", include("sessions_app.web.urls")),
    path("api/v1/", api.urls),
    re_path("^api/", refusals.no_such_route),
]
