import hashlib
import secrets

from django.db.models import QuerySet
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Token


def digest_of(secret: str) -> str:
    # A fast hash is enough: the secret is 256 random bits, not a password.
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(name: str) -> str:
    """Returns the secret, which cannot be read back later."""
    if not 0 < len(name.strip()) <= 100:
        raise Refused("Give the token a name of up to 100 characters.")
    secret = "ans_" + secrets.token_urlsafe(32)
    Token.objects.create(name=name.strip(), digest=digest_of(secret))
    return secret


def live_tokens(digest: str) -> QuerySet[Token]:
    return Token.objects.filter(digest=digest, revoked_at=None)


def revoke_token(token_id: int) -> None:
    Token.objects.filter(pk=token_id, revoked_at=None).update(revoked_at=timezone.now())
