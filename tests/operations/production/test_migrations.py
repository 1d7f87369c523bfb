from django.core.management import call_command


def test_migrations_match_the_models(database):
    call_command("makemigrations", "--check", "--dry-run", "--noinput", verbosity=3)
