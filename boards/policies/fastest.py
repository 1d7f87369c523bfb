from boards.policies.highest import Highest
from foundation.http.problems import invalid


class Fastest(Highest):
    label = "Fastest time: a player's lowest result counts. It must be above zero."
    summary = "Fastest time wins"
    score_heading = "Time"
    fixed_order = "asc"

    @staticmethod
    def check_score(units: int) -> None:
        if units <= 0:
            raise invalid("score", "must be above 0, as the mode's policy is fastest")
