#!/usr/bin/env bash
# Runs `shardline emulate --endpoint` against LocalStack's Kinesis and S3, without Docker.
# Needs micromamba, curl and a built package (npm run build).
set -euo pipefail
cd "$(dirname "$0")/.."

# From PyPI; the npm package called localstack is somebody else's. It does not work with later pyopenssl or cbor2.
packages=('localstack-core[runtime]==4.14.0' 'pyopenssl<26' 'cbor2<6')
home=$PWD/.cache/localstack

if [[ "$(cat "$home/installed" 2>/dev/null)" != "${packages[*]}" ]]; then
  rm -rf "$home"
  micromamba create --yes --quiet --root-prefix "$PWD/.cache/mamba" --prefix "$home/python" \
    --override-channels --channel conda-forge python=3.13 uv
  "$home/python/bin/uv" pip install --quiet --python "$home/python/bin/python" "${packages[@]}"
  echo "${packages[*]}" >"$home/installed"
fi

port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log(`${s.address().port}`); s.close(); })')
export LOCALSTACK_URL=http://127.0.0.1:$port

# In a process group of its own, so that the Kinesis engine that it starts ends with it.
set -m
AWS_EC2_METADATA_DISABLED=true DOCKER_HOST="unix://$home/no-docker.sock" OVERRIDE_IN_DOCKER=false \
  FILESYSTEM_ROOT="$home/root" GATEWAY_LISTEN="127.0.0.1:$port" LOCALSTACK_HOST="127.0.0.1:$port" \
  GATEWAY_SERVER=hypercorn DNS_ADDRESS=0 DISABLE_EVENTS=1 SKIP_SSL_CERT_DOWNLOAD=1 \
  SERVICES=kinesis,s3,sts KINESIS_LATENCY=10 NODE_OPTIONS="--require \"$PWD/.ci/loopback-only.cjs\"" \
  "$home/python/bin/python" -m localstack.runtime.main </dev/null >"$home/log" 2>&1 &
localstack=$!
set +m
trap 'kill -- "-$localstack" 2>/dev/null; wait' EXIT

waits=0
until health=$(curl --silent --fail --noproxy '*' "$LOCALSTACK_URL/_localstack/health"); do
  if ! kill -0 "$localstack" 2>/dev/null || ((++waits > 240)); then
    cat "$home/log" >&2
    echo 'LocalStack did not start.' >&2
    exit 1
  fi
  sleep 0.5
done
grep -q '"version": "4.14.0"' <<<"$health"

npx vitest run -c vitest.external.config.ts test/external/localstack.test.ts
