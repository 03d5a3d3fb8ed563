"""How people paste secrets, and the harmless text that looks like them."""

import pytest

from ebbtide.privacy.scanner import redact, scan_never_record
from tests.privacy.made_up import HEX, Secrets

made = Secrets(1)
PASSWORD = "pw" + "123456"
STRONG = "Tr0ub4dor" + "&3"

# A secret stands in place of each §.
PASTED = {
    "assignment": r"""
        password=§
        DB_PASS=§
        export PGPASSWORD='§'
        ADMIN_PASSWORD_2=§
        spring.datasource.password = §
        {"password": "§", "user": "bob"}
        {'api_key':'§'}
        {\"client_secret\": \"§\"}
        - "token": §
        apiKey: "§",
        SECRET_KEY_BASE: §
        aws_secret_access_key = §
        const accessToken = `§`;
        token := "§"
        'passwd' => '§',
        password: str = "§"
        config["password"] = b"§"
        if password == "§":
        connect(host="db", password="§")
        <password>§</password>
        **Password:** §
        **Password**: **§**
        API key: §
        my password: §.
        password：§
        password: “§”
        Server=db;Uid=sa;Pwd=§;Encrypt=yes
        Authorization: Bearer §
        Authorization: Basic §
        curl -H "X-Api-Key: §" localhost
        {"Authorization": "Bearer §"}
        tool --password=§ --verbose
        https://example.com/a?token=§&page=2
        https://example.com/a?v=1&X-Amz-Signature=§
        https://example.com/a?sv=1&amp;sig=§&amp;se=2
        user=bob&password=§&next=/home
        {name: DB_PASSWORD, value: §}
        user: bob pass: §
    """,
    "url_userinfo": """
        redis://:§@host
        postgresql+psycopg://app:§@db:5432/app
        git clone https://bob:§@example.com/a.git
        smtp://bob@example.com:§@mail.example.com
    """,
    "command_line": """
        curl -u admin:§
        curl -s -X POST localhost --user 'admin:§'
        curl -su admin:§ localhost
        mysql -p§
        mysqldump -u root -p'§' shop
        sshpass -p § ssh host
        docker login -u bob -p § registry
        redis-cli -h cache -a § ping
        tool --api-key § --verbose
    """,
    "prose": """
        my password is §
        The password for the staging box is §, thanks
        I changed the password to §.
        our api key is now §
        the wifi password was "§"
        machine example.com login bob password §
        ENV API_KEY §
        requirepass §
        CREATE USER bob IDENTIFIED BY '§';
        send Bearer § with it
    """,
}

HARMLESS = r"""
    We use a task-based queue for all background jobs.
    disk-based storage works for large data
    sk-learn is a library for machine learning in Python
    tokens start with ghp_ and are forty characters long in total
    set hf_ token before you download any of the larger models
    DEPLOY TO ASIA PACIFIC REGION BEFORE MONDAY
    ASIA GDP CPI PMI FX Q1 Q2 KPI FY24
    We flew to SG. Then we spent a week on the coast. Everyone was happy with the weather there.
    no memory leak found
    I have no memory of that day.
    If no record is found, return 404.
    There is no record.
    I don't remember which port
    I honestly don’t remember.
    Don't remember where I put it
    We don't record metrics for health checks.
    The workers do not record timings.
    If you don't save this file, the build fails.
    She took two seconds off the record.
    run it with --no-record
    the no-memory-leak check passed
    token = lexer.next_token()
    token = self.current_token
    token = tokens[0]
    token = next_token
    api_key = os.environ["API_KEY"]
    apiKey: process.env.API_KEY,
    api_key: OPENAI_API_KEY
    connect(user=user, password=password)
    login(password=new_password)
    def read(self, name, pwd=None):
    password: Optional[str] = None
    password: string;
    password: HiddenText | None = None
    colon_token: Option<Token>,
    token: CancellationToken
    token = uuid.uuid4().hex
    AUTH <password> called without a password
    SORT_KEY=created_at
    /Users/Maria/Library/Caches/JetBrains/PyCharm2024/LocalHistory
    mask = 0xFEDCBA9876543210u64
    name = input("Password: ") + input("Again: ")
    {"password": "Password is required"}
    if token == "number":
    Token::Identifier
    max_token=100000
    PWD=/home/dev/project
    OLDPWD=/srv
    private_key: ~/.ssh/id_ed25519
    token: https://example.com/oauth/token
    Here is my secret: patience and practice.
    first pass: tokenize
    bypass=enabled2
    sort_key=created_at
    https://example.com/?key=user123
    Set-Cookie: theme=dark2; Path=/
    Authorization: Bearer <token>
    Authorization: Bearer $TOKEN
    Bearer authentication is supported
    password=changeme
    password=********
    password=xxxx-xxxx
    password={password}
    password: "{{ vault_password }}"
    password=$DB_PASSWORD
    password=${DB_PASSWORD}
    password=$(cat /run/password)
    password=%DB_PASSWORD%
    password=<your password>
    api_key=YOUR_API_KEY
    api_key=my-key-here
    secret=example123
    password=[REDACTED]
    password=short
    postgres://app:${PASSWORD}@db/app
    postgres://app:password@db/app
    http://localhost:8080/users/bob@example.com
    ssh://git@example.com:2222/a.git
    the password is incorrect
    the password is base64-encoded
    the token is 128-bit
    use --password instead of a prompt
    tool --token TOKEN_VALUE
    mysql -u root -p shopping
    docker run --name mysql -p3306:3306 mysql
    docker run --user 1000:100000 app
    mkdir -p build123/output
    Base64EncodedOAuth2TokenProvider
    class RecvmsgIntoUDPLITE6Test(Base):
    test_parse_iso8601_with_timezone_offset_v2
    digits = "0123456789abcdefABCDEF"
    123e4567-e89b-12d3-a456-426614174000
    -----BEGIN PUBLIC KEY-----
    call 555-123-4567 before 2024-01-15
    order 123456789 has shipped
    000-12-3456 666-12-3456 900-12-3456 123-00-4567 123-45-0000 1123-45-6789 123-45-67890
    4111 1111 1111 1112
    0000 0000 0000 0000
"""

MARKERS = """
    off the record
    This is OFF THE RECORD, but we are moving.
    off-the-record: we are moving
    Don't record this.
    dont record my address
    Please do not record what follows
    Make sure you don't record this
    Don’t remember this, okay?
    do not remember what I said
    It is private, so don't save this
    no memory
    No record, please.
    no memory for this one
    no-memory
    [no-record] we are moving
    Forget this immediately
    I want you to forget that immediately
"""


def lines(block):
    return [line.strip() for line in block.strip().splitlines()]


@pytest.mark.parametrize("secret", [PASSWORD, STRONG])
@pytest.mark.parametrize("frame", ["{}", "`{}`", "Try **{}**", "Hi.\r\n{}\r\nBye."])
def test_a_pasted_secret_is_found_and_only_it_is_replaced(frame, secret):
    for detector, block in PASTED.items():
        for template in lines(block):
            text = frame.format(template)
            verdict = scan_never_record(text.replace("§", secret))
            assert verdict.detector == detector, text
            expected = text.replace("§", f"[redacted:{verdict.reason}]")
            assert redact(text.replace("§", secret)).text == expected


@pytest.mark.parametrize("text", lines(HARMLESS))
def test_harmless_text_passes(text):
    assert not scan_never_record(text)
    assert not scan_never_record(f"Hi.\n`{text}`\nBye.")


@pytest.mark.parametrize("text", lines(MARKERS))
def test_a_request_not_to_record(text):
    verdict = scan_never_record(text)
    assert (verdict.reason, verdict.detector) == ("off_the_record", "marker_prose")


@pytest.mark.parametrize(
    ("text", "detector"),
    [
        ("[[private]]", "marker_markup"),
        ("a [[ PRIVATE ]] b", "marker_markup"),
        ("[[nomemory]]", "marker_markup"),
        ("<!-- nomemory -->", "marker_markup"),
        ("[[pri vate]]", "marker_markup_dewhitespaced"),
        ("<!-- no-memory -->", "marker_prose"),
        ("[[no-memory]]", "marker_prose"),
        ("off  the\nrecord", "marker_prose"),
    ],
)
def test_markup(text, detector):
    verdict = scan_never_record(text)
    assert (verdict.reason, verdict.detector) == ("off_the_record", detector)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("password=§", "swordfish"),
        ("password = §", "swordfish"),
        ("Password: § (for now)", "123456"),
        ("token=§", "abcdefgh"),
        ("POSTGRES_PASSWORD=§", "super_secret"),
        ('"passphrase": "§"', "correct horse battery staple"),
        ('password="§" next', 'ab\\"c;d, e'),
        ("password=§", "pässwörd"),
        ("password=§", "Summer(2024x"),
        ("password = §", "correct.horse1"),
        ("DB_PASSWORD=§\nDB_USER=bob", "ab;c(d,1!x"),
        ("UID=sa; PWD=§;APP=shop", PASSWORD),
        ("SHOP_KEY=§", "abc123" + "def456"),
        ("the password's §", STRONG),
        ("in 2024 §", "4111 1111" + " 1111 1111"),
        ("use § here", "/".join(["qZ7xKp2VbN9wR", "tY4mJc8", "HdL3fGs6XvB1nQ5kWz"])),
        ("password:\n  §\nuser: bob", PASSWORD),
        ("password: |\n  §\n", PASSWORD),
        ("- name: DB_PASSWORD\n  value: §", PASSWORD),
        ("curl localhost \\\n  -u admin:§", PASSWORD),
        ("token=§ next", "a1!" * 500),
        ("postgres://app:§@db/app", "p@ss/w#rd"),
        ("my PIN is §", "493817"),
        ("SSN: §", "123" + "456789"),
        ("social security number §", "123 45" + " 6789"),
        ("card § 12/29 123", "4111 1111" + " 1111 1111"),
        ("card § 12 29", "4111 1111" + " 1111 1111"),
        ("https://example.com/map?key=§", made.run(24)),
        ("https://hooks.example.§", "com/services/T01/B02/" + made.opaque()),
        ('{"blob":"§"}', made.opaque()),
        ("SOMETHING=§", made.run(32, HEX)),
        ("line one\\n§", made.github()),
        ("密钥是§。", made.github()),
        ("_§_", made.github()),
    ],
)
def test_other_shapes_of_secret(template, secret):
    text = template.replace("§", secret)
    assert [text[start:end] for start, end in scan_never_record(text).spans] == [secret]


@pytest.mark.parametrize(
    "text", ["if token:\n    return value2", "PASSWORD=\nDB_HOST=db1.local", "password:\n  min: 12"]
)
def test_the_next_line_is_not_a_value(text):
    assert not scan_never_record(text)


def test_digests_pass_only_with_their_label():
    digest, commit = made.run(64, HEX), made.run(40, HEX)
    assert scan_never_record(digest).detector == "shannon"
    assert scan_never_record(f"0x{digest}").detector == "shannon"
    for text in [
        f"app@sha256:{digest}",
        f"--hash=sha256:{digest}",
        f'"sha256": "{digest}"',
        f"integrity sha512-{made.run(86)}==",
        f"see {commit}.",
        f"commit={commit}",
        f"https://example.com/document/d/{made.opaque()}/edit",
        f"dist/app.{made.opaque()}.js",
    ]:
        assert not scan_never_record(text), text


def test_numbers_that_pass_the_luhn_check_by_chance():
    for _ in range(50):
        for text in [
            f"at {made.card('17', 13)} ms",
            f"at {made.card('17', 19)} ns",
            f"db/migrate/{made.card('2024', 14)}_add_users.rb",
            f"p = 0.{made.card()}",
            f"id-{made.card()}",
            f"ISBN {made.card('978', 13)}",
            f"fa{made.card()}be",
        ]:
            assert not scan_never_record(text), text
