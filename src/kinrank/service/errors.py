"""Why a request gets no for an answer."""


class RefusedError(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status, self.detail = status, detail


def unavailable() -> RefusedError:
    return RefusedError(503, "the database is unavailable or full; retry with the same id")
