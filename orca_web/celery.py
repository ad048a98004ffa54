from celery import Celery

app = Celery("orca", include=["sessions_app.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
