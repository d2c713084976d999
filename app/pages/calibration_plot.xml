<svg xmlns="http://www.w3.org/2000/svg" viewBox="-20 -78 {{ width + 40 }} {{ height + 156 }}" font-family="system-ui, sans-serif" font-size="22">
  <rect x="-20" y="-78" width="100%" height="100%" fill="#fff"/>
  {% set focal, _, rest = summary.partition(", ") -%}
  <text y="-46" font-weight="600">{{ focal }},</text>
  <text y="-16" font-weight="600">{{ rest }}</text>
  <rect width="{{ width }}" height="{{ height }}" fill="#f5f5f2" stroke="#9ba3b0"/>
  {% for mark, end, kept in points %}{% set colour = "#2667c5" if kept else "#c52b26" -%}
  <path d="M{{ mark[0] }} {{ mark[1] }}L{{ end[0] }} {{ end[1] }}" stroke="{{ colour }}" stroke-width="2"/>
  <circle cx="{{ mark[0] }}" cy="{{ mark[1] }}" r="{{ 3.5 if kept else 6 }}" fill="{{ colour }}"/>
  {% endfor -%}
  <text y="{{ height + 32 }}" fill="#5d6470">Dots are marks. Lines are errors × {{ times }}.</text>
  <text y="{{ height + 62 }}" fill="#5d6470">Red marks are left out (errors × 1).</text>
</svg>
