import threading
from concurrent.futures import ThreadPoolExecutor


def at_once(call, arguments):
    """`call(argument)` for each, on threads that are released together."""
    start = threading.Barrier(len(arguments))

    def run(argument):
        start.wait()
        return call(argument)

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(run, arguments))
