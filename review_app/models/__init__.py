from review_app.models.checks import Check
from review_app.models.follow_ups import FollowUp
from review_app.models.landings import Landing
from review_app.models.outlooks import Outlook, Overlap
from review_app.models.pulls import Feedback, Issue, PullRequest, Watch
from review_app.models.races import Entrant, Race, Trial
from review_app.models.reviews import Attempt, Fault, Outcome, Read, Review
from review_app.models.settings import RepositorySettings, settings_of
from review_app.models.tasks import NextTask, Supervised, Task, TaskEvent
