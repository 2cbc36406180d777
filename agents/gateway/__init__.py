"""The one way to a language model: stored, budgeted, retried, sent."""

from .calls import Request, Usage
from .config import ModelConfig
from .gateway import Gateway
from .replies import InvalidReply

__all__ = ["Gateway", "InvalidReply", "ModelConfig", "Request", "Usage"]
