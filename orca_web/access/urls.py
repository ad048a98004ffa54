from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import RedirectView

from orca_web.access import views
from sessions_app.access import Need, requires

urlpatterns = [
    path("login", views.login, name="login"),
    path("logout", requires(Need.NO_ROLE)(LogoutView.as_view()), name="logout"),
    path("dialogs/account", views.account, name="account"),
    path("dialogs/account/password", views.password, name="password"),
    path("admin/login/", RedirectView.as_view(pattern_name="login", query_string=True)),
]
