"""Recognises a file that was cloned without Git LFS."""


def refuse_pointer(path: object, start: bytes) -> None:
    """Raise if a file that begins with `start` is the note that Git LFS leaves in its place."""
    if start.startswith(b"version https://git-lfs"):
        raise ValueError(
            f"{path} is a Git LFS pointer, not the file itself: install Git LFS and run "
            "`git lfs pull` in its repository, or download the file from the repository's page"
        )
