#!/usr/bin/env bash
# Builds an archive for each target, and a .deb for each Linux one.
# Usage: dist.sh FOLDER OS/ARCH...
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

version=$(sed -n 's/^const version = "\(.*\)"$/\1/p' internal/cli/*.go)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

notices() { # prints the licence and notice files of the modules in the binary
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/millrace | sort -u |
    while read -r module folder; do
      printf '\n==== %s\n\n' "$module"
      find "$folder" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
    done
}

deb() { # archive's folder, architecture
  local root=$stage/deb-$2
  mkdir -p "$root"/{DEBIAN,etc/millrace,usr/{bin,lib/systemd/system,share/doc/millrace}}
  cp "$1/millrace" "$root/usr/bin/"
  cp -R "$1"/{README.md,CHANGELOG.md,LICENSE,THIRD-PARTY.txt,docs,examples,packaging} "$root/usr/share/doc/millrace/"
  cp LICENSE "$root/usr/share/doc/millrace/copyright"
  cp packaging/deb/millrace.service "$root/usr/lib/systemd/system/"
  cp packaging/deb/worker.properties "$root/etc/millrace/"
  cp packaging/deb/{conffiles,postinst,prerm} "$root/DEBIAN/"
  sed "s/@VERSION@/$version/; s/@ARCH@/$2/" packaging/deb/control >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/millrace_${version}_$2.deb" >/dev/null
}

for target; do
  os=${target%/*} arch=${target#*/}
  name=millrace-$version-$os-$arch
  mkdir "$stage/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags=-s -o "$stage/$name/millrace" ./cmd/millrace
  # Only tracked files, since an example that was run leaves its data and secrets in its folder.
  git ls-files -z README.md CHANGELOG.md LICENSE docs examples packaging | tar --null -T - -cf - | tar -C "$stage/$name" -xf -
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch notices >"$stage/$name/THIRD-PARTY.txt"
  tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
  if [[ $os == linux ]]; then
    deb "$stage/$name" "$arch"
  fi
done
(cd "$out" && shasum -a 256 millrace[-_]"$version"* >SHA256SUMS)
