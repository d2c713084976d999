<svg xmlns="http://www.w3.org/2000/svg" viewBox="-20 -44 {{ width + 40 }} {{ height + 84 }}" font-family="system-ui, sans-serif" font-size="15">
  <rect x="-20" y="-44" width="100%" height="100%" fill="#fff"/>
  <text y="-16" font-weight="600">{{ summary }}</text>
  <rect width="{{ width }}" height="{{ height }}" fill="#f5f5f2" stroke="#9ba3b0"/>
  {% for mark, end, kept in points %}{% set colour = "#2667c5" if kept else "#c52b26" -%}
  <path d="M{{ mark[0] }} {{ mark[1] }}L{{ end[0] }} {{ end[1] }}" stroke="{{ colour }}" stroke-width="1.3"/>
  <circle cx="{{ mark[0] }}" cy="{{ mark[1] }}" r="{{ 2.2 if kept else 5 }}" fill="{{ colour }}"/>
  {% endfor -%}
  <text y="{{ height + 24 }}" fill="#5d6470" font-size="13">Dots are marks. Lines are errors × {{ times }}. Red marks are left out (errors × 1).</text>
</svg>
