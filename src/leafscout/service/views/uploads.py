"""Parsing of multipart uploads, which rejects any request from which a file would be dropped."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, cast

from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.core.files.uploadhandler import TemporaryFileUploadHandler
from django.http import HttpRequest, QueryDict
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from django.utils.datastructures import MultiValueDict
from django.utils.http import parse_header_parameters
from django.utils.translation import gettext as _

from leafscout.io.photos.discovery import PhotoFile
from leafscout.service.exceptions import ErrorCode, RequestError


class ClosedFileUploadHandler(TemporaryFileUploadHandler):
    """A handler that spools each upload to disk, and closes its descriptor on completion.

    The file is read by its path, and is deleted when the request is closed.
    """

    def file_complete(self, file_size: int) -> UploadedFile[bytes] | None:
        """Close the upload's descriptor, and return the upload."""
        upload = super().file_complete(file_size)
        cast(Any, upload).file.file.close()  # closing the tempfile wrapper would delete the file
        return upload


class _DelimiterCounter:
    """A readable stream that counts the multipart delimiters in the bytes read through it."""

    def __init__(self, stream: IO[bytes], boundary: str) -> None:
        self._stream = stream
        self._delimiter = b"--" + boundary.encode()
        self._tail = b""
        self.delimiter_count = 0
        self.has_close_delimiter = False

    def read(self, size: int = -1) -> bytes:
        chunk = self._stream.read(size)
        window = self._tail + chunk
        self.delimiter_count += window.count(self._delimiter) - self._tail.count(self._delimiter)
        self.has_close_delimiter |= self._delimiter + b"--" in window
        self._tail = window[-len(self._delimiter) - 1 :]
        return chunk


class StrictMultiPartParser(MultiPartParser):
    """A parser that raises `MultiPartParserError` for the malformed parts that Django's skips."""

    def __init__(self, meta: Mapping[str, str], stream: IO[bytes], *arguments: Any) -> None:
        boundary = parse_header_parameters(meta.get("CONTENT_TYPE", ""))[1].get("boundary", "")
        self._counter = _DelimiterCounter(stream, boundary)
        super().__init__(meta, cast(Any, self._counter), *arguments)

    def parse(self) -> tuple[QueryDict, MultiValueDict[str, UploadedFile[bytes]]]:
        """Return the fields and files, after checking that no part was skipped."""
        fields, files = super().parse()
        uploads = [upload for _name, values in files.lists() for upload in values]
        part_count = len(uploads) + sum(len(values) for _name, values in fields.lists())
        if self._counter.delimiter_count and not self._counter.has_close_delimiter:
            message = "the multipart body is truncated: it has no closing boundary"
        elif part_count < self._counter.delimiter_count - 1:
            message = "a part of the multipart body has no valid name or filename"
        else:
            return fields, files
        for upload in uploads:
            upload.close()
        raise MultiPartParserError(message)


def get_uploads(request: HttpRequest, field_name: str) -> list[PhotoFile]:
    """Return the files of the form field `field_name` as paths on disk.

    Raises `RequestError` (422) if the request has a file in another field, or one with no filename,
    which Django decodes as text.
    """
    for name in request.FILES:
        if name != field_name:
            message = _("The file in the field %(name)r would be lost. Send it in %(expected)r.")
            raise RequestError(
                message,
                422,
                ErrorCode.MALFORMED_REQUEST,
                values={"name": name, "expected": field_name},
            )
    for name, values in request.POST.lists():
        is_file_field = name.startswith(field_name.removesuffix("s"))
        if any("\0" in value or (is_file_field and value) for value in values):
            message = _(
                "The field %(name)r holds a file with no file name, or a null character. "
                "Send files in %(expected)r, each with a file name."
            )
            raise RequestError(
                message,
                422,
                ErrorCode.MALFORMED_REQUEST,
                values={"name": name, "expected": field_name},
            )
    uploads = cast(list[TemporaryUploadedFile], request.FILES.getlist(field_name))
    return [PhotoFile(upload.name or "", Path(upload.temporary_file_path())) for upload in uploads]
