from django.contrib import admin, auth
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LoginView
from django.core.paginator import Paginator
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import urlencode

from support.apps.django_shop.models import FACETS, CartItem, Order, Product, Subscription
from support.apps.serving import prose

SORTS = ("name", "price", "-price")
HELP = {"how-to-log-out": "How to log out", "deleting-an-order": "Deleting an order"}


def page(request, title, text="", links=(), **more):
    return render(request, "page.html", {"title": title, "text": text, "links": links, **more})


def home(request):
    help_links = [(f"/help/{slug}/", title) for slug, title in HELP.items()]
    return page(request, "Welcome", prose("home"), help_links)


def help_page(request, slug):
    return page(request, HELP[slug], prose(slug))


def listing(request):
    query = request.GET.dict()
    found = Product.objects.filter(**{name: query[name] for name in FACETS if name in query})
    found = found.order_by(query["sort"] if query.get("sort") in SORTS else "id")
    shown = Paginator(found, 12).get_page(query.pop("page", 1))
    choices = FACETS | {"sort": SORTS, "page": shown.paginator.page_range}
    links = [
        ("/products/?" + urlencode(sorted((query | {name: value}).items())), f"{name}: {value}")
        for name, values in choices.items()
        for value in values
    ]
    return page(request, "Products", links=links, products=shown)


def product(request, number):
    found = get_object_or_404(Product, id=number)
    links = [(f"/products/?brand={found.brand}", f"More by {found.brand}")]
    return page(request, found.name, found.description, links, products=[found])


def cart(request):
    items = CartItem.objects.all()
    links = [(f"/cart/remove/{item.id}/", f"Remove {item.product}") for item in items]
    return page(request, "Your cart", f"It holds {len(links)} items.", links)


def add_to_cart(request, number):
    CartItem.objects.create(product=get_object_or_404(Product, id=number))
    return redirect("/cart/")


def remove_from_cart(request, number):
    CartItem.objects.filter(id=number).delete()
    return redirect("/cart/")


@login_required
def account(request):
    links = [(f"/account/orders/{item.id}/", f"Order {item.id}") for item in Order.objects.all()]
    links.append(("/account/newsletter/?action=unsubscribe", "Unsubscribe"))
    return page(request, "Your account", links=links)


@login_required
def order(request, number):
    found = get_object_or_404(Order, id=number)
    links = [(f"/account/orders/{number}/delete/", "Delete this order")]
    return page(request, f"Order {number}", found.note, links)


@login_required
def delete_order(request, number):
    Order.objects.filter(id=number).delete()
    return redirect("/account/")


@login_required
def newsletter(request):
    if request.GET.get("action") == "unsubscribe":
        Subscription.objects.filter(user=request.user).delete()
    return redirect("/account/")


def log_out(request):
    auth.logout(request)
    return redirect("/")


admin.site.register(Product, list_display=("name", "price"), list_filter=("brand",))
admin.site.register([Order, Subscription])
urlpatterns = [
    path("", home),
    *(path(f"help/{slug}/", help_page, {"slug": slug}) for slug in HELP),
    path("products/", listing),
    path("products/<int:number>/", product),
    path("cart/", cart),
    path("cart/add/<int:number>/", add_to_cart),
    path("cart/remove/<int:number>/", remove_from_cart),
    path("login/", LoginView.as_view(template_name="page.html", extra_context={"title": "Log in"})),
    path("logout/", log_out),
    path("account/", account),
    path("account/orders/<int:number>/", order),
    path("account/orders/<int:number>/delete/", delete_order),
    path("account/newsletter/", newsletter),
    path("admin/", admin.site.urls),
]
