from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessions_app.rules import domains
from sessions_app.rules.domains import Domain, covered, destination, may_connect, parse
from sessions_app.rules.upstream import upstream_for


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" Docs.Example.COM. ", "docs.example.com"),
        ("https://me:secret@example.com/simple/?a=b", "example.com"),
        ("example.com:8443/path", "example.com:8443"),
        ("*.example.com:22", "*.example.com:22"),
        (".example.com", "*.example.com"),
        ("*.Bücher.example", "*.xn--bcher-kva.example"),
        ("faß.example", "xn--fa-hia.example"),
        ("postgres://localhost:5432/shop", "localhost:5432"),
        ("FD00:0::1", "[fd00::1]"),
        ("[::ffff:10.0.0.5]:81", "10.0.0.5:81"),
        ("0x7f.1:81", "127.0.0.1:81"),
    ],
)
def test_an_entry_is_taken_as_people_type_it(typed, stored):
    assert domains.checked_list([typed, "", stored]) == [stored]


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        *[(each, "is not like") for each in ("*", "a b", "a..b", "a.*.b", "a:0", "a:65536")],
        *[(each, "is not like") for each in ("1.2.3.4.5", "*.10.0.0.1", "a\0", "a\tb", "\ud800")],
        ("*.com", "too much"),
        ("10.0.0.0/8", "is a range"),
        ("localhost", "needs a port"),
        ("127.0.0.1", "needs a port"),
        ("0.0.0.0:80", "no machine's address"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(typed, why):
    with pytest.raises(ValueError, match=why):
        domains.checked_list([typed])


@given(st.text("a1x.:*[]/@%-_ü。 "))
def test_what_is_stored_reads_back_the_same(typed):
    for entry in domains.read_list([typed]):
        assert parse(str(entry)) == entry


@pytest.mark.parametrize(
    ("entry", "allowed", "refused"),
    [
        ("a.test", "A.test.:443 a.test:80", "a.test:22 b.a.test:443 ba.test:443 a.test.b:443"),
        ("*.a.test", "b.a.test:443 c.b.a.test:80", "a.test:443 ba.test:443"),
        ("a.test:22", "a.test:22", "a.test:443"),
        ("localhost:81", "127.1:81 [::1]:81 2130706433:81", "localhost:82 127.0.0.2:81"),
    ],
)
def test_an_entry_covers_only_what_it_names(entry, allowed, refused):
    every = f"{allowed} {refused}".split()
    assert [each for each in every if parse(entry).covers(destination(each))] == allowed.split()


@pytest.mark.parametrize("sent", ["a.test", "a.test:0", "b@a.test:1", "a.test:1/b", "*.a.test:1"])
def test_a_program_must_name_one_host_and_port(sent):
    with pytest.raises(ValueError, match=r"a\.test"):
        destination(sent)


def test_the_registries_leave_out_github():
    assert covered(Domain("files.pythonhosted.org", 443), domains.REGISTRIES)
    assert not [each for each in domains.REGISTRIES if "github" in each.host or "*" in each.host]


def test_only_public_addresses_need_no_entry_of_their_own():
    private = [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254"),
        *("100.64.0.1", "192.0.0.192", "198.18.0.1", "224.0.0.1", "168.63.129.16", "::", "::1"),
        *("fe80::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1", "::ffff:10.0.0.1", "0xa.1"),
        *("::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1", "0177.1"),
    ]
    public = ["93.184.216.34", "2606:4700::1", "64:ff9b::5db8:d822"]
    assert [each for each in private + public if may_connect(each, 443, [])] == public
    assert domains.is_public(ip_address("::ffff:93.184.216.34"))
    named = domains.read_list(["a.test", "10.1.2.3", "localhost:81"])
    assert [each for each in private if may_connect(each, 443, named)] == ["10.1.2.3"]


def test_a_form_changes_only_what_its_user_changed():
    assert domains.merged(["a", "b", "c"], ["a", "b", "new"], ["a", "c", "card"]) == [
        *("a", "new", "card")
    ]


def test_the_users_proxy_is_chosen_as_curl_would():
    users = {"HTTPS_PROXY": "safe.test:1", "http_proxy": "http://plain.test:2"}
    users["NO_PROXY"] = ".corp.test, b.test:8443,10.0.0.0/8"

    def through(wanted, plain=False):
        return (found := upstream_for(destination(wanted), plain, users)) and found.hostname

    assert (through("a.test:443"), through("a.test:81", True)) == ("safe.test", "plain.test")
    assert through("b.test:443") == through("xcorp.test:443") == "safe.test"
    direct = ["corp.test:443", "a.corp.test:443", "b.test:8443", "10.1.1.1:443", "localhost:1"]
    assert not any(map(through, direct))
    with pytest.raises(ValueError, match=r"^The user's own proxy must have an address like"):
        upstream_for(Domain("a.test", 443), False, {"all_proxy": "socks5://me:secret@p.test"})
