"""What lets a restored database give the same grants as the one that it replaced."""

import hashlib
import secrets

from django.db import migrations, models
from django.db.migrations.state import StateApps


def add_game_seed(apps: StateApps, _: object) -> None:
    """A backup of release 0.1.0 has no seed, so it must get the same one as its database got."""
    first_game = apps.get_model("boards", "Game").objects.order_by("id").first()
    source = bytes(first_game.secret) if first_game else secrets.token_bytes(32)
    seed = hashlib.blake2b(b"game seed", key=source, digest_size=32).digest()
    apps.get_model("boards", "GameSeed").objects.create(value=seed)


class Migration(migrations.Migration):
    dependencies = [("boards", "0007_policy_state")]

    operations = [
        migrations.RemoveField("season", "awaits_manager"),
        migrations.AddField(
            "season", "has_kept_grant_ids", models.BooleanField(db_default=False, editable=False)
        ),
        migrations.AddField("interruption", "replaced_identity", models.TextField(null=True)),
        migrations.CreateModel(
            "KeptGrantId",
            [
                ("hashed_id", models.TextField(primary_key=True, serialize=False)),
                ("season", models.ForeignKey("boards.season", models.CASCADE, related_name="+")),
                ("first_id", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            "GameSeed",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("value", models.BinaryField()),
            ],
        ),
        migrations.RunPython(add_game_seed),
    ]
