"""A member of a Kafka consumer group. Only this module needs confluent-kafka."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from boards.names import EPOCH
from foundation.http.problems import Problem
from foundation.monitoring.logs import OnceASecond
from scoring.consuming.configuration import ConsumerError, without_secrets
from scoring.consuming.intake import Message
from scoring.consuming.positions import Partition

log = logging.getLogger(__name__)
log.addFilter(OnceASecond())
library_log = logging.getLogger("librdkafka")

POLL_SECONDS = 0.2
MAX_BATCH_BYTES = 4 * 1024 * 1024
# After one of these, librdkafka may go on past the messages that it could not read.
UNREADABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)
ANSWER_SECONDS = 3
# Committed beside each offset. Kafka's own tools drop it when they move a group.
OUR_MARK = "flowrank"


class Committed(NamedTuple):
    offset: int
    is_ours: bool


class Topics:
    """One call at a time, from any thread."""

    def __init__(self, names: Sequence[str], settings: dict[str, str]) -> None:
        self._settings = settings
        self.group = settings["group.id"]
        self.assigned: set[Partition] = set()
        # Those assigned since the last acknowledgement.
        self.unchecked: set[Partition] = set()
        self._last_read: dict[Partition, confluent_kafka.Message] = {}
        self._committed: dict[Partition, Committed | None] = {}
        self._gone_back: set[Partition] = set()
        # When each partition's last message was sent; None once its end has been reached.
        self._read_up_to: dict[Partition, datetime | None] = {}
        library_log.addFilter(self._hide_secrets)
        try:
            self._consumer = confluent_kafka.Consumer({**settings, "logger": library_log})
            self._consumer.subscribe(list(names), self._on_assign, self._on_revoke)
        except (KafkaException, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else error
            raise self._failure(f"librdkafka refused its settings: {cause}") from None

    def read(self, most: int) -> list[Message]:
        """Waits briefly for one message, and takes what else has already come."""
        messages: list[Message] = []
        size = 0
        self._gone_back = set()
        while len(messages) < most and size < MAX_BATCH_BYTES:
            record = self._consumer.poll(0 if messages else POLL_SECONDS)
            if record is None:
                break
            partition = Partition(record.topic() or "", record.partition() or 0)
            if (error := record.error()) is not None:
                if error.code() == KafkaError._PARTITION_EOF:
                    self._read_up_to[partition] = None
                    continue
                self._report(error, record)
                break
            messages.append(message := _message(record))
            self._last_read[partition] = record
            self._read_up_to[partition] = message.sent_at
            size += len(message.content)
        return messages

    def acknowledge(self) -> None:
        """All that was read is in PostgreSQL, so its offsets may be committed."""
        for partition, record in self._last_read.items():
            offset = (record.offset() or 0) + 1
            epoch = record.leader_epoch()
            place = TopicPartition(*partition, offset, OUR_MARK, -1 if epoch is None else epoch)
            try:
                self._consumer.store_offsets(offsets=[place])
                self._committed[partition] = Committed(offset, is_ours=True)
            except KafkaException as error:  # The partition's new owner will find duplicates.
                log.info("An offset was not stored: %s", error)
        self._last_read, self.unchecked = {}, set()

    def caught_up(self, within: timedelta) -> list[Partition]:
        """The assigned partitions that are read to their end, or to a message sent that lately."""
        recent = datetime.now(UTC) - within
        return [
            partition
            for partition, sent_at in self._read_up_to.items()
            if partition in self.assigned and (sent_at is None or sent_at > recent)
        ]

    def committed(self, partition: Partition) -> Committed | None:
        """The offset that was last acknowledged, by any member. None if the group has none."""
        if partition not in self._committed:
            with self._asking():
                (found,) = self._consumer.committed([TopicPartition(*partition)], ANSWER_SECONDS)
                if found.error:
                    raise KafkaException(found.error)
            self._committed[partition] = (
                Committed(found.offset, found.metadata == OUR_MARK) if found.offset >= 0 else None
            )
        return self._committed[partition]

    def oldest_offset(self, partition: Partition) -> int:
        """Kafka has deleted all that came before it."""
        with self._asking():
            offsets = self._consumer.get_watermark_offsets(
                TopicPartition(*partition), ANSWER_SECONDS
            )
            if offsets is None:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return offsets[0]

    def go_back(self, partition: Partition, offset: int | None) -> None:
        """Reads it again from that offset, or from its beginning."""
        place = TopicPartition(*partition, OFFSET_BEGINNING if offset is None else offset)
        with self._asking():
            self._consumer.seek(place)
        log.warning("The database lacks part of %s, partition %d. Reading it again.", *partition)
        self._gone_back.add(partition)
        self._last_read.pop(partition, None)
        self._read_up_to.pop(partition, None)
        self._committed[partition] = None

    def went_back(self, message: Message) -> bool:
        """Whether it will be read again, because of a `go_back` since the last `read`."""
        return (message.topic, message.partition) in self._gone_back

    def close(self) -> None:
        """Commits what was acknowledged, and hands the partitions over."""
        self._consumer.close()

    def _on_assign(self, _: object, places: list[TopicPartition]) -> None:
        added = {Partition(each.topic, each.partition) for each in places}
        self.assigned |= added
        self.unchecked |= added
        self._committed = {each: at for each, at in self._committed.items() if each not in added}

    def _on_revoke(self, _: object, places: list[TopicPartition]) -> None:
        self.assigned -= {Partition(each.topic, each.partition) for each in places}
        self.unchecked &= self.assigned
        self._read_up_to = {
            each: at for each, at in self._read_up_to.items() if each in self.assigned
        }

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """A failure becomes one that `intake.will_pass`."""
        try:
            yield
        except KafkaException as error:
            cause = without_secrets(error.args[0].str(), self._settings)
            raise Problem("unavailable", f"Kafka did not answer: {cause}") from None

    def _report(self, error: KafkaError, record: confluent_kafka.Message) -> None:
        if error.fatal():
            raise self._failure(f"Kafka has ended this consumer: {error.str()}")
        if error.code() in UNREADABLE:
            place = f"partition {record.partition()} of {record.topic()}"
            raise self._failure(f"Cannot read {place}, and will not skip any of it: {error.str()}")
        log.warning("Kafka: %s", without_secrets(error.str(), self._settings))

    def _failure(self, text: str) -> ConsumerError:
        return ConsumerError(without_secrets(text, self._settings))

    def _hide_secrets(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = without_secrets(record.getMessage(), self._settings), ()
        return True


def _message(record: confluent_kafka.Message) -> Message:
    """A timestamp that is missing or ahead of this clock becomes the present."""
    topic, partition, offset = record.topic(), record.partition(), record.offset()
    assert topic is not None and partition is not None and offset is not None
    (_, stamp_ms), now_ms = record.timestamp(), time.time() * 1000
    sent_at = EPOCH + timedelta(milliseconds=stamp_ms if 0 < stamp_ms < now_ms else now_ms)
    return Message(topic, partition, offset, sent_at, record.value() or b"")
