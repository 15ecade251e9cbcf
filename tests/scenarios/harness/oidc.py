"""OpenID Connect providers: npm's oidc-provider, and a mock that can give wrong answers."""

import base64
import hashlib
import hmac
import http.server
import json
import os
import pathlib
import secrets
import ssl
import subprocess
import threading
import time
import urllib.parse

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

CLIENT, SECRET = "signalbox", "s3cr+t &~:value"


class RealProvider:
    """It answers once `start` has told it the console's address and each person's groups."""

    def __init__(self, cert, key):
        self.process = subprocess.Popen(
            ["node", pathlib.Path(__file__).parents[2] / "oidc/provider.js", cert, key],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={name: os.environ.get(name, "") for name in ("PATH", "NODE_PATH")},
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, "oidc-provider did not start; ./dev test installs it"

    def start(self, redirect, groups):
        client = {"client_id": CLIENT, "client_secret": SECRET, "redirect_uris": [redirect]}
        print(json.dumps({"client": client, "groups": groups}), file=self.process.stdin, flush=True)
        assert "ready\n" in iter(self.process.stdout.readline, "")

    def close(self):
        self.process.kill()
        self.process.communicate()


def encoded(value):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Key:
    """`sign` signs claims. `public` is the key as a JWK."""

    def __init__(self, algorithm="ES256"):
        self.algorithm = algorithm
        if algorithm == "RS256":
            self.private = rsa.generate_private_key(65537, 2048)
            modulus = self.private.public_key().public_numbers().n.to_bytes(256)
            self.public = {"kty": "RSA", "e": "AQAB", "n": encoded(modulus)}
        elif algorithm == "ES256":
            self.private = ec.generate_private_key(ec.SECP256R1())
            point = self.private.public_key().public_numbers()
            x, y = (encoded(number.to_bytes(32)) for number in (point.x, point.y))
            self.public = {"kty": "EC", "crv": "P-256", "x": x, "y": y}
        else:
            self.private = secrets.token_bytes(32)
            self.public = {"kty": "oct", "k": encoded(self.private)}
        self.public["kid"] = secrets.token_hex(4)

    def signature(self, text):
        if self.algorithm == "RS256":
            return self.private.sign(text, padding.PKCS1v15(), hashes.SHA256())
        if self.algorithm == "ES256":
            pair = utils.decode_dss_signature(self.private.sign(text, ec.ECDSA(hashes.SHA256())))
            return b"".join(number.to_bytes(32) for number in pair)
        return hmac.digest(self.private, text, "sha256")

    def sign(self, claims, **header):
        header = {"alg": self.algorithm, "kid": self.public["kid"], **header}
        text = f"{encoded(header)}.{encoded(claims)}"
        return f"{text}.{encoded(self.signature(text.encode()))}"


class MockProvider(http.server.ThreadingHTTPServer):
    """It takes a code any number of times, so only the node can refuse a replay.

    `keys` are published, and the first signs. `metadata` is the discovery document. `answers`
    has a (status, body) to give for a path. A request for a path in `held` waits for `release`,
    and is added to `waiting`. With `is_public`, the client has no secret.
    """

    def __init__(self, cert, key):
        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.metadata = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        for name in "authorization", "token", "userinfo":
            self.metadata[f"{name}_endpoint"] = f"{self.url}/{name}"
        self.keys, self.grants, self.answers, self.is_public = [Key()], {}, {}, False
        self.held, self.waiting, self.release = set(), [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.release.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # The node has hung up.

    def authorize(self, url, name, sign=None, **claims):
        """Stands for a person's visit. Returns the state and the code. None leaves a claim out."""
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(url).query))
        assert (query["client_id"], query["code_challenge_method"]) == (CLIENT, "S256")
        usual = {"iss": self.url, "aud": CLIENT, "nonce": query["nonce"], "sub": f"id of {name}"}
        usual |= {"iat": int(time.time()), "exp": int(time.time()) + 600}
        claims = {**usual, "preferred_username": name, **claims}
        claims = {key: value for key, value in claims.items() if value is not None}
        code = secrets.token_hex(8) + "&+ ="
        self.grants[code] = query, (sign or self.keys[0].sign)(claims)
        return {"state": query["state"], "code": code}

    def knows_client(self, form, authorization):
        if self.is_public:
            return not authorization and form.get("client_id") == CLIENT
        pair = base64.b64decode(authorization.removeprefix("Basic ")).decode().split(":")
        return list(map(urllib.parse.unquote_plus, pair)) == [CLIENT, SECRET]

    def redeem(self, form, authorization):
        if not self.knows_client(form, authorization):
            return 401, {"error": "invalid_client"}
        query, token = self.grants.get(form["code"], ({}, None))
        challenge = encoded(hashlib.sha256(form["code_verifier"].encode()).digest())
        asked = query.get("code_challenge"), query.get("redirect_uri")
        if asked != (challenge, form["redirect_uri"]):
            return 400, {"error": "invalid_grant"}
        return 200, {"id_token": token, "access_token": "access", "token_type": "Bearer"}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, body):
        provider = self.server
        if self.path in provider.held:
            provider.waiting.append(self.path)
            provider.release.wait()
        status, body = provider.answers.get(self.path, (status, body))
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        keys = {"keys": [key.public for key in self.server.keys]}
        self.answer(200, keys if self.path == "/keys" else self.server.metadata)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        form = dict(urllib.parse.parse_qsl(body))
        self.answer(*self.server.redeem(form, self.headers["Authorization"]))
