"""The program: what must be settled before any library is imported."""

import gc
import os


def main() -> None:
    # OpenBLAS's idle threads otherwise spin for a while on the cores that the reader needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    # Polars' allocator otherwise keeps the reader's freed pages while incidents are ranked.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    gc.set_threshold(1_000_000, 50, 100)  # imports and incidents make many objects and few cycles
    try:
        from flowjury.cli.main import run

        run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
