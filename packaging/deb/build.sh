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

glibc=$(basename "$wheel" | sed -E 's/.*manylinux_([0-9]+)_([0-9]+).*/\1.\2/')
minor=$("$python" -c 'import sys; print(sys.version_info.minor)')
interpreter=python3.$minor
# The package for a later Python is an upgrade, and its file has another name.
version=$(basename "$wheel" | cut -d- -f2)+py3.$minor
maintainer="${DEBFULLNAME:-The cronlite authors} <${DEBEMAIL:-maintainers@cronlite.invalid}>"
project=$here/../..
docs=/usr/share/doc/cronlite
venv=/usr/lib/cronlite
libraries=$root$venv/lib/$interpreter/site-packages

put() { install -D -m "${2:-644}" /dev/stdin "$root$1"; }
packaged() { PYTHONPATH=$libraries "$python" -B "$@"; }

"$python" -m pip install --quiet --no-compile --root-user-action=ignore --target "$libraries" "$wheel"
rm -rf "$libraries/icalendar/tests"
rm -rf "${libraries:?}/bin" "$libraries"/*.dist-info/direct_url.json
find "$libraries" -type f -exec chmod 644 {} +
find "$libraries" -name '*.so' -exec strip --strip-unneeded --remove-section=.comment {} +
printf 'home = /usr/bin\ninclude-system-site-packages = true\n' | put $venv/pyvenv.cfg
mkdir "$root$venv/bin"
ln -s "../../../bin/$interpreter" "$root$venv/bin/python3"
printf '#!/bin/sh\nexec %s -P -m cronlite "$@"\n' $venv/bin/python3 | put /usr/bin/cronlite 755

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
    generate /usr/lib/systemd/system/$name unit $name system
    generate /usr/lib/systemd/user/$name unit $name user
done
generate /usr/share/bash-completion/completions/cronlite completion bash
generate /usr/share/zsh/vendor-completions/_cronlite completion zsh
generate /usr/share/fish/vendor_completions.d/cronlite.fish completion fish
generate /usr/share/man/man1/cronlite.1 packaged "$here/../manual.py" 1
generate /usr/share/man/man5/cronlite-jobs.5 packaged "$here/../manual.py" 5
cat <<END | put $docs/changelog
cronlite ($version) stable; urgency=medium

  * CHANGELOG.md lists the changes and the upgrade steps.

 -- $maintainer  $(date -uR -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
gzip -9n "$root"/usr/share/man/*/* "$root$docs/changelog"
cp -R "$project/README.md" "$project/CHANGELOG.md" "$project/docs" "$project/examples" "$root$docs"
mkdir "$root$docs/packaging"
cp -R "$project/packaging/prometheus" "$root$docs/packaging"
chmod -R u+w,go=rX "$root$docs"
put /usr/share/lintian/overrides/cronlite <"$here/lintian-overrides"
{
    cat "$project/LICENSE"
    printf '\nEach bundled library has its licence in its .dist-info folder under %s.\n' $venv
} | put $docs/copyright
mkdir -p "$root/etc/cronlite/jobs.d"

for script in postinst prerm postrm; do
    put /DEBIAN/$script 755 <"$here/$script"
done
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
    -e "s/@MINOR@/$minor/g; s/@NEXT_MINOR@/$((minor + 1))/; s|@MAINTAINER@|$maintainer|" \
    -e "s/@GLIBC@/$glibc/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" \
    "$here/control" | put /DEBIAN/control
(cd "$root" && find usr -type f -exec md5sum {} +) | put /DEBIAN/md5sums

mkdir -p "$out"
dpkg-deb --root-owner-group -Zxz --build "$root" "$out"
