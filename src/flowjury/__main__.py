"""The program. Nothing is imported before Ctrl-C can be caught."""


def main() -> None:
    try:
        from flowjury.cli.main import run

        run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
