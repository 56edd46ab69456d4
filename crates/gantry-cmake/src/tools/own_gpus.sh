# Sourced before a test. Narrows the vendor's mask to the devices that CTest gave the test,
# and renumbers CTest's variables to match, so that the first of them is device 0.
separator=,
[ "$GANTRY_GPU_MASK" != ONEAPI_DEVICE_SELECTOR ] || separator=';'
stage_mask=$(printenv "$GANTRY_GPU_MASK")
own_mask= given=0 group=0
while [ "$group" -lt "${CTEST_RESOURCE_GROUP_COUNT:-0}" ]; do
  variable=CTEST_RESOURCE_GROUP_${group}_$GANTRY_GPU_RESOURCE
  renumbered=
  for id in $(printenv "$variable" | tr ';,' '\n\n' | sed -n 's/^id://p'); do
    [ -z "$stage_mask" ] || id=$(printf '%s\n' "$stage_mask" | cut -d "$separator" -f $((id + 1)))
    own_mask=${own_mask:+$own_mask$separator}$id
    renumbered="${renumbered:+$renumbered;}id:$given,slots:1"
    given=$((given + 1))
  done
  [ -z "$renumbered" ] || export "$variable=$renumbered"
  group=$((group + 1))
done
[ -z "$own_mask" ] || export "$GANTRY_GPU_MASK=$own_mask"
