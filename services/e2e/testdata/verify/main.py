"""Prints the documented code's verdict on each request of the standard input."""

import base64
import json
import sys

from webhook import verify_hmac, verify_standard


def main() -> None:
    for request in json.load(sys.stdin):
        verify = verify_hmac if request["hmac"] else verify_standard
        print(json.dumps(verify(request["secret"], request["headers"], base64.b64decode(request["body"]))))


main()
