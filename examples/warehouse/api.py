"""A stand-in for a shop's API: `/orders?customer=C&day=D&page=N`, ten orders a page.

After every 50 answers it refuses all requests for a second. It writes its address to api.url.
"""

import json
import math
import random
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

PAGE, QUOTA, PAUSE = 10, 50, 1


def orders(customer, day):
    """Always the same. Orders in euros begin on 4 March 2025, and refunds fall on the 3rd."""
    draw = random.Random(f"{customer} {day}")
    currencies = ["USD", "GBP", "EUR"] if day >= "2025-03-04" else ["USD", "GBP"]
    return [
        {
            "id": f"{customer}-{day}-{number}",
            "currency": draw.choice(currencies),
            "amount": draw.randint(5, 200) * (-1 if day.endswith("03") and number == 20 else 1),
        }
        for number in range(draw.randint(3, 24))
    ]


class Shop(BaseHTTPRequestHandler):
    answered = 0
    closed_until = 0.0

    def do_GET(self):
        if (wait := Shop.closed_until - time.monotonic()) > 0:
            self.send_response(429)
            self.send_header("Retry-After", str(math.ceil(wait)))
            self.end_headers()
            return
        Shop.answered += 1
        if Shop.answered % QUOTA == 0:
            Shop.closed_until = time.monotonic() + PAUSE
        query = dict(parse_qsl(urlsplit(self.path).query))
        found, page = orders(query["customer"], query["day"]), int(query["page"])
        following = page + 1 if page * PAGE < len(found) else None
        self.send_response(200)
        self.end_headers()
        body = {"orders": found[(page - 1) * PAGE : page * PAGE], "next": following}
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Shop)
    Path("api.url").write_text(f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()
