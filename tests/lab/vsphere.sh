# shellcheck shell=bash disable=SC2154 # `lab` sources this file and sets its variables
# The vCenter simulator, under a private CA.

certificate() { # NAME SUBJECT OPENSSL_FLAGS...
  "$bin/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj "/CN=$2" \
    -keyout "$LAB_DIR/$1.key" -out "$LAB_DIR/$1.pem" "${@:3}" 2>"$LAB_DIR/openssl.log" ||
    die "openssl failed: $(<"$LAB_DIR/openssl.log")"
}

up_vsphere() { # VCSIM_FLAGS...
  if running vcsim; then say "vSphere is already up in $LAB_DIR"; return; fi
  trap 'stop vcsim' EXIT
  [[ -s $LAB_DIR/vcenter-password ]] || "$bin/openssl" rand -hex 12 >"$LAB_DIR/vcenter-password"
  # rustls refuses a CA certificate as a server's own, so the lab has a CA and a leaf.
  certificate vcenter-ca lab-ca
  certificate vcenter vcenter -CA "$LAB_DIR/vcenter-ca.pem" -CAkey "$LAB_DIR/vcenter-ca.key" \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1

  rm -rf "$LAB_DIR/vcenter-url" "$LAB_DIR/datastores"
  mkdir "$LAB_DIR/datastores"
  TMPDIR=$LAB_DIR/datastores start vcsim "$(vcsim_path)" -dir "$LAB_DIR/" "$@"
  await vcsim test -s "$LAB_DIR/vcenter-url"
  trap - EXIT
  say "vSphere is up at $(<"$LAB_DIR/vcenter-url"), state in $LAB_DIR"
}
