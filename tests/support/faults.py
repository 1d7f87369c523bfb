"""Faults in applying and in storing, as a bug in a policy or a full disk would make."""

from contextlib import contextmanager
from unittest import mock

from django.db import connection

from boards.policies.policy import Policy

POISON = "poison"


def failing(is_hit=lambda event_id: event_id.startswith(POISON)):
    of_event = Policy.of_event

    def unless_hit(policy, columns, achieved_at, event_id, *rest):
        if is_hit(event_id):
            raise ZeroDivisionError("a secret of the server's")
        return of_event(policy, columns, achieved_at, event_id, *rest)

    return mock.patch.object(Policy, "of_event", unless_hit)


@contextmanager
def inserts_fail(table, condition, state):
    with connection.cursor() as cursor:
        cursor.execute(f"""
            CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE SQLSTATE ''{state}''; END';
            CREATE TRIGGER fail BEFORE INSERT ON {table}
            FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION fail()
        """)
        try:
            yield
        finally:
            cursor.execute("DROP FUNCTION fail CASCADE")
