#!/bin/sh
# Usage: build.sh PYTHON WHEEL FOLDER
# Makes a Debian package in FOLDER, for the version of Python that PYTHON and WHEEL share.
# Debian 12 lacks some of cronlite's libraries, so they go with it in an environment of its own.
set -eu
umask 022
python=$1 wheel=$2 out=$3
here=$(dirname "$0")
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

version=$(basename "$wheel" | cut -d- -f2)
glibc=$(basename "$wheel" | sed -E 's/.*manylinux_([0-9]+)_([0-9]+).*/\1.\2/')
interpreter=$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
venv=/usr/lib/cronlite
libraries=$root$venv/lib/$interpreter/site-packages

put() { install -D -m "${2:-644}" /dev/stdin "$root$1"; }
packaged() { PYTHONPATH=$libraries "$python" -B "$@"; }

"$python" -m pip install --quiet --no-compile --root-user-action=ignore --target "$libraries" "$wheel"
rm -rf "${libraries:?}/bin" "$libraries"/*.dist-info/direct_url.json
"$python" -m compileall -q -j 0 -s "$root" -p / "$libraries"
printf 'home = /usr/bin\ninclude-system-site-packages = true\n' | put $venv/pyvenv.cfg
mkdir "$root$venv/bin"
ln -s "../../../bin/$interpreter" "$root$venv/bin/python3"
printf '#!%s\nfrom cronlite.cli import main\n\nmain()\n' $venv/bin/python3 | put /usr/bin/cronlite 755

# Not `put` at the end of a pipe, where a failure would leave an empty file and go unseen.
generate() {
    mkdir -p "$(dirname "$root$1")"
    target=$root$1
    shift
    "$@" >"$target"
}
unit() {
    packaged -c 'import sys; from cronlite.host.units import render
print(render(sys.argv[1], sys.argv[2], user=sys.argv[3] == "user"), end="")' "$1" $venv/bin/python3 "$2"
}
completion() { (export _CRONLITE_COMPLETE="$1_source" && packaged -m cronlite); }

for name in cronlite.service cronlite.socket; do
    generate /lib/systemd/system/$name unit $name system
    generate /usr/lib/systemd/user/$name unit $name user
done
generate /usr/share/bash-completion/completions/cronlite completion bash
generate /usr/share/zsh/vendor-completions/_cronlite completion zsh
generate /usr/share/fish/vendor_completions.d/cronlite.fish completion fish
generate /usr/share/man/man1/cronlite.1 packaged "$here/../manual.py"
gzip -9n "$root/usr/share/man/man1/cronlite.1"
{
    cat "$here/../../LICENSE"
    printf '\nEach bundled library has its licence in its .dist-info folder under %s.\n' $venv
} | put /usr/share/doc/cronlite/copyright
mkdir -p "$root/etc/cronlite/jobs.d"

for script in postinst prerm postrm; do
    put /DEBIAN/$script 755 <"$here/$script"
done
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
    -e "s/@PYTHON@/$interpreter/; s/@GLIBC@/$glibc/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" \
    "$here/control" | put /DEBIAN/control
(cd "$root" && find lib usr -type f -exec md5sum {} +) | put /DEBIAN/md5sums

mkdir -p "$out"
dpkg-deb --root-owner-group -Zzstd --build "$root" "$out"
