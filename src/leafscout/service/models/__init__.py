"""The service's database models."""

from leafscout.service.models.advice import Advisory, LocalName, Reply, Rule, Template
from leafscout.service.models.alerts import (
    Notification,
    NotificationAddress,
    Outbreak,
    OutbreakPlot,
)
from leafscout.service.models.clients import Camera, HeldPhoto, Submission, Tally, Token
from leafscout.service.models.inputs import InputRecord, Product
from leafscout.service.models.learning import Diagnosis, Features, Sorting, TaggerVersion
from leafscout.service.models.people import Assignment, Farm, Plot, Role, Stage, User
from leafscout.service.models.reports import Frame, Kind, Photo, Report, State, Status

__all__ = [
    "Advisory", "Assignment", "Camera", "Diagnosis", "Farm", "Features", "Frame", "HeldPhoto",
    "InputRecord", "Kind", "LocalName", "Notification", "NotificationAddress", "Outbreak",
    "OutbreakPlot", "Photo", "Plot", "Product", "Reply", "Report", "Role", "Rule", "Sorting",
    "Stage", "State", "Status", "Submission", "TaggerVersion", "Tally", "Template", "Token", "User",
]  # fmt: skip
