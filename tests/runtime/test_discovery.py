"""The choice of a device, among described drivers."""

import pytest

import scops
from scops.base.errors import DeviceError, InputError
from scops.runtime import discovery
from scops.runtime.backends.protocol import Hardware, Offer, Survey
from scops.runtime.cards import join

KEPLER = Hardware("Kepler", "gpu", b"k" * 16, (0, 9, 0), nvidia=True, speed=2)
RADEON = Hardware("Radeon", "gpu", None, (0, 3, 0), speed=1)
CPU = Hardware("Processor", "cpu")


def offer(hardware, api, driver, **rest):
    return Offer(hardware, api, driver, rest.pop("open", object), object, str, **rest)


@pytest.fixture
def machine(monkeypatch):
    def install(*offers, disabled=()):
        surveys = {api: Survey([o for o in offers if o.api == api]) for api in ("cuda", "opencl")}
        found = join(surveys, disabled=disabled)
        monkeypatch.setattr(discovery, "inventory", lambda: found)

    return install


@pytest.fixture
def mixed(machine):
    machine(
        offer(KEPLER, "cuda", "nvidia", probe=lambda: "NVRTC has dropped this card"),
        offer(KEPLER, "opencl", "nvidia"),
        offer(RADEON, "opencl", "amd"),
        offer(CPU, "opencl", "intel"),
        offer(RADEON, "opencl", "rusticl"),
        offer(CPU, "opencl", "pocl"),
    )


def test_devices_are_in_pci_order_with_their_usable_apis(mixed):
    assert [(d.index, d.name, d.api, d.apis) for d in scops.devices()] == [
        (0, "Radeon", "opencl", ("opencl", "opencl:rusticl")),
        (1, "Kepler", "opencl", ("opencl",)),
        (2, "Processor", "opencl", ("opencl", "opencl:pocl")),
    ]


def test_candidates_go_from_the_best_card_to_the_cpu_and_say_what_they_pass_over(mixed):
    seen = []
    for candidate in discovery.candidates(passed_over=seen.append):
        seen.append(str(candidate))
    assert seen == [
        "Kepler cannot use cuda: NVRTC has dropped this card",
        "Kepler (opencl)",
        "Radeon (opencl)",
        "Radeon (opencl:rusticl)",
        "Processor (opencl)",
        "Processor (opencl:pocl)",
    ]


def test_every_way_of_naming_a_device_gives_the_same_context(mixed):
    kepler = scops.device()
    for which in (1, "1", kepler.id, kepler.id.lower(), "0000:09:00.0"):
        assert scops.device(which) is scops.device(which, "opencl") is kepler
    assert scops.device("cpu") is scops.device(api="opencl:intel") is scops.devices()[2]


@pytest.mark.parametrize(
    ("which", "api", "message"),
    [
        (3, None, r"no device 3: .*0 \(Radeon\), 1 \(Kepler\), 2 \(cpu: Processor\)"),
        (-1, None, "no device -1"),
        (None, "metal", "no API 'metal'.*cuda, opencl, opencl:rusticl, opencl:pocl"),
        ("cpu", "cuda", "no API 'cuda' on Processor.*opencl, opencl:pocl"),
        (None, "cuda", "Kepler cannot use cuda: NVRTC has dropped this card"),
    ],
)
def test_a_choice_that_cannot_be_met_is_answered_with_what_there_is(mixed, which, api, message):
    with pytest.raises(InputError, match=message):
        scops.device(which, api)


def test_a_driver_is_neither_probed_nor_opened_before_its_turn(machine):
    machine(offer(CPU, "opencl", "intel"), offer(CPU, "opencl", "pocl", probe=pytest.fail, open=pytest.fail))
    assert scops.device().api == "opencl"


def test_an_api_that_fails_to_open_gives_way_to_the_next(machine):
    def refuse():
        raise DeviceError("the card is taken")

    machine(offer(KEPLER, "cuda", "nvidia", open=refuse), offer(KEPLER, "opencl", "nvidia"))
    assert scops.device().api == "opencl"


def test_plain_opencl_is_the_best_driver_that_is_switched_on(machine):
    machine(offer(CPU, "opencl", "intel"), offer(CPU, "opencl", "pocl"), disabled=["opencl:intel"])
    assert scops.device("cpu", "opencl") is scops.device("cpu", "opencl:pocl")
    assert scops.device().apis == ("opencl",)


@pytest.mark.parametrize("uuid", [None, b"m" * 16])
def test_twin_cards_stay_apart_though_nothing_tells_them_apart(machine, uuid):
    machine(*[offer(Hardware("Twin", "gpu", uuid), "opencl", "amd")] * 2)
    assert len({device.id for device in scops.devices()}) == 2


@pytest.mark.parametrize("which", [None, "cpu", 0])
def test_with_no_device_the_error_says_how_to_install_the_cpu_extra(machine, which):
    machine()
    assert scops.devices() == []
    with pytest.raises(InputError, match=r'pip install "\.\[cpu\]"'):
        scops.device(which)


@pytest.mark.parametrize(("hardware", "is_advised"), [(KEPLER, False), (CPU, True)])
def test_rocm_is_not_advised_to_the_owner_of_another_makers_card(monkeypatch, hardware, is_advised):
    found = join({"hip": Survey(obstacle="install ROCm"), "opencl": Survey([offer(hardware, "opencl", "pocl")])})
    monkeypatch.setattr(discovery, "inventory", lambda: found)
    assert ("ROCm" in str(discovery.report())) == is_advised
