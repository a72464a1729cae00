#!/bin/sh
# Usage: dist.sh FOLDER OS/ARCH...
# Builds an archive for each platform, and a Debian package for each Linux.
set -eu
umask 022
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

archive() {
	name=gale-$version-$os-$arch
	mkdir "$stage/$name"
	cp -R "$stage/gale" LICENSE README.md docs "$stage/$name"
	mkdir "$stage/$name/deploy"
	cp deploy/gale@.service deploy/storm.yaml deploy/prometheus-rules.yaml deploy/grafana-dashboard.json "$stage/$name/deploy"
	tar -C "$stage" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
}

package() {
	# Debian sorts a tilde before the release that it leads up to, as Go does a hyphen.
	debian=$(echo "$version" | sed 's/-/~/; s/-/./g')
	root=$stage/deb-$arch
	install -D "$stage/gale" "$root/usr/bin/gale"
	install -D -m 644 deploy/gale@.service "$root/usr/lib/systemd/system/gale@.service"
	install -D -m 644 deploy/storm.yaml "$root/etc/gale/storm.yaml"
	install -D -m 644 LICENSE "$root/usr/share/doc/gale/copyright"
	cp -R README.md docs deploy/prometheus-rules.yaml deploy/grafana-dashboard.json "$root/usr/share/doc/gale"
	cp -R deploy/debian "$root/DEBIAN"
	printf 'Version: %s\nArchitecture: %s\n' "$debian" "$arch" >>"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/gale_${debian}_$arch.deb" >/dev/null
}

for platform do
	os=${platform%/*} arch=${platform#*/}
	if [ "$os" = linux ] && ! command -v dpkg-deb >/dev/null; then
		echo "the package for $platform needs dpkg-deb: install dpkg, or leave that platform out of PLATFORMS" >&2
		exit 1
	fi
	GOOS=$os GOARCH=$arch CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o "$stage/gale" ./cmd/gale
	version=$(go version -m "$stage/gale" | awk '$1 == "mod" { print $3 ~ /^v/ ? substr($3, 2) : "0.0.0-devel" }')
	archive
	[ "$os" != linux ] || package
done
cd "$out"
sha256sum gale[-_]* | tee SHA256SUMS
