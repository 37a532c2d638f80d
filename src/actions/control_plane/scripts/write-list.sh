# Writes $TEXT to $FILE, or else to the manifest of $POD.
path=${FILE:-$(manifest_of "$POD")}
copy_aside "$path"
printf %s "$TEXT" | replace_content "$path"
