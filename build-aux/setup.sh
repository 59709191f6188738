# shellcheck shell=bash
# Set-up steps shared by examples/quickstart, tests/run and tests/guest/run. Source this file.
# Every step does nothing when its result is already there.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$TOP/build
CACHE=${DNTRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dntrace}
LINUX=linux-source-6.12

say() { printf '==> %s\n' "$*" >&2; }

die() {
	printf 'error: %s\n' "$*" >&2
	exit 1
}

# quietly COMMAND...: show the command's output only if it fails. It has half an hour.
quietly() {
	local log status=0
	log=$(mktemp)
	if [ "$(type -t "$1")" != function ]; then set -- timeout --foreground -k 10 1800 "$@"; fi
	"$@" >"$log" 2>&1 </dev/null || status=$?
	[ "$status" -eq 0 ] || cat "$log" >&2
	rm -f "$log"
	return "$status"
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "this needs root, and sudo is not installed: $*"
	fi
}

need_packages() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		say "Not a Debian system; assuming that the equivalents of these are installed: $*"
		return
	fi
	for package; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	say "Installing ${missing[*]}"
	quietly as_root apt-get update
	quietly as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends "${missing[@]}"
}

# unpack_linux DIRECTORY [MEMBER...]
unpack_linux() {
	local directory=$1
	shift
	need_packages "$LINUX" xz-utils
	[ -f "/usr/src/$LINUX.tar.xz" ] || die "Debian's $LINUX package is needed"
	tar -C "$directory" -xf "/usr/src/$LINUX.tar.xz" --strip-components=1 "${@/#/$LINUX/}"
}

# build_libperf PREFIX [MAKE-VARIABLE...]
build_libperf() {
	local prefix=$1 work
	[ ! -f "$prefix/lib/libapi.a" ] || return 0
	say "Building libperf from $LINUX"
	mkdir -p "$CACHE"
	work=$(mktemp -d "$CACHE/work.XXXXXX")
	unpack_linux "$work" tools/{lib/{perf,api,zalloc.c,str_error_r.c},include,build,scripts} \
		tools/arch/{x86,arm64}
	quietly make -C "$work/tools/lib/perf" prefix="$prefix" libdir="$prefix/lib" \
		"${@:2}" install_lib install_headers
	# libperf.a calls into libapi.a, which its makefile does not install. Copied last, this
	# file also marks the build as complete.
	cp "$work/tools/lib/api/libapi.a" "$prefix/lib/"
	rm -rf "$work"
}

# Sets LIBPERF_OPTION to what configure needs to find libperf: nothing, if the system has one.
need_libperf() {
	LIBPERF_OPTION=()
	pkg-config --exists libperf && return
	LIBPERF_OPTION=("--with-libperf=$CACHE/libperf-6.12")
	build_libperf "$CACHE/libperf-6.12"
}

has_dotnet_sdk() {
	command -v dotnet >/dev/null && dotnet --list-sdks | grep -qE '^[1-9][0-9]\.'
}

need_dotnet() {
	local prefix=$CACHE/dotnet
	export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1
	if ! has_dotnet_sdk; then
		if [ ! -x "$prefix/lib/dotnet/dotnet" ]; then
			command -v micromamba >/dev/null || die "the .NET SDK 10 is not on PATH." \
				"Install it as https://learn.microsoft.com/dotnet/core/install/linux" \
				"describes, or install micromamba and run this again."
			say "Installing the .NET SDK with micromamba"
			quietly micromamba create -y -p "$prefix" -c conda-forge 'dotnet=10'
		fi
		PATH=$prefix/lib/dotnet:$PATH
		export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
	fi
	DOTNET_ROOT=$(dirname "$(readlink -f "$(command -v dotnet)")")
	export DOTNET_ROOT
}

# Sets POSTGRES to the directory of PostgreSQL's server programs.
need_postgres() {
	command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
		need_packages postgresql
	POSTGRES=$(command -v initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) ||
		die "PostgreSQL's initdb is not on PATH"
	POSTGRES=$(dirname "$(readlink -f "$POSTGRES")")
}

# dotnet_publish PROJECT NAME [OPTION...]: build into build/apps/NAME, leaving no server running.
# The file .built holds a hash of all that went into the app, and exists only after a whole build.
dotnet_publish() {
	local project=$1 name=$2 output=$BUILD/apps/$2 inputs
	shift 2
	inputs=$({
		printf '%s\n' "$@" "$DOTNET_ROOT"/sdk/*
		cat "$TOP/Directory.Build.props"
		cd "$project" && find . -type f -print0 | sort -z | xargs -0 sha256sum
	} | sha256sum)
	[ "$(cat "$output/.built" 2>/dev/null)" != "$inputs" ] || return 0
	say "Building ${output#"$TOP"/}"
	rm -rf "$output" "$BUILD/dotnet/$name"
	quietly dotnet publish "$project" -c Release -o "$output" --disable-build-servers \
		--artifacts-path "$BUILD/dotnet/$name" "$@" || return
	echo "$inputs" >"$output/.built"
}

need_build_dependencies() {
	need_packages gcc libc6-dev make autoconf automake pkg-config libtracefs-dev \
		libtraceevent-dev libelf-dev libdw-dev libdebuginfod-dev libmd-dev libiberty-dev libinih-dev \
		libncurses-dev libjansson-dev libevent-dev zlib1g-dev libcmocka-dev
	curl-config --version >/dev/null 2>&1 || need_packages libcurl4-gnutls-dev
	need_libperf
}

# [MAKE_TARGET=all] build_dntrace DIRECTORY [CONFIGURE-OPTION...]
build_dntrace() {
	local directory=$1
	shift
	need_build_dependencies
	say "Building ${directory#"$TOP"/}/dntrace"
	[ -x "$TOP/configure" ] || quietly autoreconf --install "$TOP"
	mkdir -p "$directory"
	# A caller that gives no options takes the directory as it was configured.
	if [ ! -f "$directory/Makefile" ] || { [ $# -gt 0 ] && [ "$(cat "$directory/.options" 2>/dev/null)" != "$*" ]; }; then
		quietly env -C "$directory" "$TOP/configure" "${LIBPERF_OPTION[@]}" "$@"
		quietly make -C "$directory" mostlyclean
		echo "$*" >"$directory/.options"
	fi
	quietly make -C "$directory" -j"$(nproc)" "${MAKE_TARGET:-all}"
}

# Sets GUEST_KERNEL to a kernel image built from tests/guest/kernel.config.
need_guest_kernel() {
	local config=$TOP/tests/guest/kernel.config work
	need_packages qemu-system-x86 busybox-static
	GUEST_KERNEL=$CACHE/guest-6.12-$(grep ^CONFIG "$config" | sha256sum | cut -c1-12).bzImage
	[ ! -f "$GUEST_KERNEL" ] || return 0
	need_packages gcc libc6-dev make flex bison bc lz4 libelf-dev
	say "Building the guest kernel; this takes some minutes, once"
	mkdir -p "$CACHE"
	work=$(mktemp -d "$CACHE/work.XXXXXX")
	unpack_linux "$work"
	quietly make -C "$work" tinyconfig
	quietly env -C "$work" scripts/kconfig/merge_config.sh -m .config "$config"
	quietly make -C "$work" olddefconfig
	quietly make -C "$work" -j"$(nproc)" bzImage
	mv "$work/arch/x86/boot/bzImage" "$GUEST_KERNEL"
	rm -rf "$work"
}
