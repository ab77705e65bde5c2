"""Every kind of action that can be undone, and how. A kind that is not listed is permanent."""

from tamis.project.label_actions import reverse_judgement
from tamis.project.people import reverse_invitation, reverse_revocation
from tamis.project.undo import ActionKind

ACTION_KINDS = {
    "label": ActionKind(reverse_judgement),
    "skip": ActionKind(reverse_judgement),
    "note": ActionKind(reverse_judgement),
    "bulk label": ActionKind(is_large=True),
    "add class": ActionKind(),
    "rename class": ActionKind(),
    "merge classes": ActionKind(is_large=True),
    "settings": ActionKind(is_large=True),
    "priority clusters": ActionKind(),
    "provisional labels": ActionKind(is_large=True),
    "invite": ActionKind(reverse_invitation, is_large=True),
    "revoke links": ActionKind(reverse_revocation, is_large=True),
    "remove person": ActionKind(is_large=True),
    "restore person": ActionKind(is_large=True),
}
