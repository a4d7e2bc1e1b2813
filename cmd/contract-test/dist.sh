#!/bin/sh
# Builds archives of static binaries, and their checksums.
#
#   dist.sh [OS/ARCH...]    the default is Linux, macOS and Windows on amd64 and arm64
#
# VERSION defaults to what git describes, and DIST to the module's dist folder.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
version=${VERSION:-$(git -C "$root" describe --tags --always --dirty 2>/dev/null || echo dev)}
case $version in
*[!A-Za-z0-9.+_-]*) echo "dist.sh: the version $version cannot be part of a file name; set VERSION" >&2 && exit 2 ;;
esac
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

# A build that fails leaves the last good archives as they were.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 130' INT TERM
mkdir "$stage/archives"

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=contract-test_${version}_${os}_$arch
	echo "building $name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go -C "$root" build -trimpath -o "$stage/$name/" \
		-ldflags "-s -w -X example.com/contract-test/runner/contracttest.version=$version" ./cmd/contract-test
	if [ "$os" = windows ]; then
		zip -qj "$stage/archives/$name.zip" "$stage/$name/contract-test.exe"
	else
		tar -C "$stage/$name" -czf "$stage/archives/$name.tar.gz" contract-test
	fi
done

checksum="shasum -a 256"
if command -v sha256sum >/dev/null; then checksum=sha256sum; fi
(cd "$stage/archives" && $checksum contract-test_* >SHA256SUMS)

dist=${DIST:-$root/dist}
mkdir -p "$dist"
rm -f "$dist"/contract-test_*.tar.gz "$dist"/contract-test_*.zip
mv "$stage"/archives/* "$dist"
echo "wrote $dist/SHA256SUMS"
