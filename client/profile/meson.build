profile_sources = files(
  'baseline.c',
  'caption.c',
  'export.c',
  'flame-graph.c',
  'format.c',
  'model.c',
  'profile.c',
  'report.c',
)

embed = find_program('embed.sh')
foreach asset : ['flame-graph.css', 'flame-graph.html', 'flame-graph.js']
  profile_sources += custom_target(
    input: asset,
    output: asset + '.inc',
    command: [embed, '@INPUT@'],
    capture: true,
  )
endforeach
