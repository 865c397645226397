from pathlib import Path

import pytest

from estimator import InputError
from estimator.inputs.aoc_flags import classify_flags
from estimator.inputs.design import Flags
from estimator.inputs.design_lines import format_flag_arguments
from estimator.inputs.keywords import read_keyword_settings
from estimator.inputs.values import InputField


def make_design(flags, **settings):
    return read_keyword_settings({"flags": flags, **settings}).to_design([Path("a.cl")])


@pytest.mark.parametrize(
    ("variants", "expected"),
    [
        (["--fmax 300", "-fmax=300", "--fmax=300", "-fmax=0.3GHz"], Flags(fmax_mhz=300)),
        (
            [
                "-clock=250MHz",
                "-clock=0.25GHz",
                "-clock=250000KHz",
                "-clock=2.5e8Hz",
                "-clock=250",
                "-clock=4ns",
                "-clock=4000ps",
                "-clock=0.004us",
                "-clock=4e-6ms",
                "-clock=4e-9s",
            ],
            Flags(clock_mhz=250),
        ),
        (
            ["--fpc", "-fpc", "-fpc=true", "--opt-arg -fpc=true", "-ffp-contract=fast"],
            Flags(fpc=True),
        ),
        (
            ["--fp-relaxed", "-fp-relaxed=true", "-ffp-reassociate", "-ffp-reassoc"],
            Flags(fp_relaxed=True),
        ),
        (
            [
                "--no-interleaving default",
                "-no-interleaving=DDR",
                "--sw-dimm-partition",
                "--sw_dimm_partition",
            ],
            Flags(interleaving=False),
        ),
        (["--const-cache-bytes 32768", "-const-cache-bytes=32768"], Flags(const_cache_bytes=32768)),
        (["--profile", "-profile", "-profile=all"], Flags(profile=True)),
        (["-opt-arg=-fpc=true,-nocaching"], Flags(fpc=True, caching=False)),
        (["--1x-clock-for-local-mem", "-simulate -short-names -power", "-U A"], Flags()),
        (["--opt-arg -nocaching", "-opt-arg=-nocaching"], Flags(caching=False)),
        (["-fpc=false", "-c -v -g -o out.aocx --seed 3 -seed=4 -report -Werror -rtl"], Flags()),
        (
            [
                "-march=emulator -cl-std=CL1.2 -high-effort",
                "-time time.out -time-passes -regtest_mode",
                "-hw -save-extra -initial-dir=x -ffp-contract=off",
            ],
            Flags(),
        ),
        (["-profile=autorun"], Flags(profile=True, profiled_kernels="autorun")),
        (["-O1 -daz -rounding=ieee"], Flags(unmodelled=("-O1", "-daz", "-rounding=ieee"))),
        (["--util 70 -O3"], Flags(unmodelled=("--util 70", "-O3"))),
        (["-cl-fast-relaxed-math"], Flags(unmodelled=("-cl-fast-relaxed-math",))),
    ],
)
def test_every_syntax_parses_to_the_same_flags(variants, expected):
    assert [make_design(flags).flags for flags in variants] == [expected] * len(variants)
    assert make_design(format_flag_arguments(expected)).flags == expected


def test_define_include_and_board_flags():
    result = make_design("-DA -D B=2 -DC= '-DF(x)=x == 1' -Iinc -I 'my inc' -board=a10gx -DB=3")
    assert result.defines == {"A": "1", "B": "3", "C": "", "F(x)": "x == 1"}
    assert result.include_dirs == (Path("inc"), Path("my inc"))
    assert result.board == "a10gx"


def test_windows_paths_keep_their_backslashes():
    result = make_design(r'-I C:\proj\inc -I ..\common -I "C:\my dir\inc" -DS=\"a\"')
    assert list(map(str, result.include_dirs)) == [r"C:\proj\inc", r"..\common", r"C:\my dir\inc"]
    assert result.defines == {"S": '"a"'}


@pytest.mark.parametrize("version", ["13.0sp1", "13.0 SP1", "13.0.1.232"])
def test_service_pack_is_its_major_and_minor_version(version):
    assert make_design("", aoc_version=version).aoc_version == "13.0"


def test_directory_after_no_interleaving_is_positional(tmp_path, monkeypatch):
    (tmp_path / "kernels").mkdir()
    monkeypatch.chdir(tmp_path)
    assert classify_flags(["--no-interleaving", "kernels"], InputField(None)).other_arguments == [
        "kernels"
    ]


def test_dedicated_key_overrides_flag():
    assert make_design("--fpc --fmax 100", fpc=False).flags == Flags(fmax_mhz=100)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fp-relaxd", "did you mean '--fp-relaxed'"),
        ("--board", "--board requires a value"),
        ("--fmax 0", "fmax: expected a finite number from 1"),
        ("-clock=fast", "-clock: expected a frequency from 1 MHz"),
        ("-clock=0ns", "-clock: expected a frequency from 1 MHz"),
        ("--fmax nan", "got nan"),
        ("--const-cache-bytes lots", "expected an integer"),
        ("-D3x=1", "invalid macro name '3x'"),
        ("'-DA", "no closing quotation"),
        ([3], r"flags\[0\]: expected a non-empty string"),
    ],
)
def test_invalid_flags_are_rejected(flags, message):
    with pytest.raises(InputError, match=message):
        make_design(flags)


def test_list_board_packages_prints_what_board_package_accepts(cli, write):
    packages = cli("-list-board-packages").stdout.splitlines()[1:]
    assert "  a10_ref" in packages
    for package in packages:
        assert "not a known" not in cli(write(""), f"-board-package={package.strip()}").stderr
